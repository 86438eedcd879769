permissions: {}

env:
  # Where pip gets pjrt-vendor: a git URL with a commit, or a path. Never its bare name:
  # it is on no package index, so that name could be anyone's.
  REQUIREMENT: {requirement}

defaults:
  run:
    shell: bash
    working-directory: {folder}
