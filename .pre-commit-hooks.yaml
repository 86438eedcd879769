- id: pjrt-vendor-check
  name: pjrt-vendor check
  description: Fail when vendored files, patches, config or bumped versions differ from the lock.
  entry: pjrt-vendor check
  language: python
  pass_filenames: false
  # A deleted file is drift too, and pre-commit does not count it as a changed one.
  always_run: true
