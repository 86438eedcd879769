# Keep one pull request open with what `upgrade --latest` finds, tried on the config's [[test]]s.
# Needs "Allow GitHub Actions to create and approve pull requests" in the repository's settings.
name: pjrt-vendor upgrade

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

concurrency: ${{ github.workflow }}

permissions: {}

env:
  # Where pip gets pjrt-vendor: a git URL with a commit, or a path. Never its bare name:
  # it is on no package index, so that name could be anyone's.
  REQUIREMENT: "${{ vars.PJRT_VENDOR_REQUIREMENT || '.' }}"

defaults:
  run:
    shell: bash
    working-directory: "."

jobs:
  # New plugins and your tests run here, so this job may write nothing and gets no secret.
  upgrade:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    permissions:
      contents: read
    outputs:
      title: ${{ steps.upgrade.outputs.title }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install pjrt-vendor
        working-directory: .
        run: |
          if [ -z "$REQUIREMENT" ]; then
            echo "::error::Set the repository variable PJRT_VENDOR_REQUIREMENT to where pip gets pjrt-vendor, like git+https://HOST/OWNER/pjrt-vendor@COMMIT."
            exit 1
          fi
          venv="$RUNNER_TEMP/pjrt-vendor"
          python -m venv "$venv"
          python -m pip --python "$venv" install --quiet -- "$REQUIREMENT"
          printf '%s\n' "$venv/bin" "$venv/Scripts" >> "$GITHUB_PATH"
      # YOUR TOOLS: install what the config's generators, filters, [[validate]] and [[test]] run.
      # For example: sudo apt-get update && sudo apt-get install --yes protobuf-compiler bindgen
      - name: Install the project's own tools
        run: echo "No tools are installed. Edit this step if the project needs any."
      - name: Keep what the tools left here out of the pull request
        id: before
        run: |
          git add --all
          echo "tree=$(git write-tree)" >> "$GITHUB_OUTPUT"
      - name: Upgrade and test
        id: upgrade
        timeout-minutes: 120
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: python -m pjrt_vendor.cli.action tested-upgrade
      - name: Find what broke the tests
        if: ${{ !cancelled() && steps.upgrade.outputs.bad }}
        timeout-minutes: 150
        env:
          GITHUB_TOKEN: ${{ github.token }}
          INPUT_BAD: ${{ steps.upgrade.outputs.bad }}
          INPUT_REPORT: ${{ steps.upgrade.outputs.report }}
        run: python -m pjrt_vendor.cli.action bisect
      - name: Save the changes
        if: ${{ !cancelled() && steps.upgrade.outputs.title }}
        env:
          BEFORE: ${{ steps.before.outputs.tree }}
          FOLDER: ${{ steps.upgrade.outputs.folder }}
        run: |
          git add --all
          git diff-index --cached --patch --binary "$BEFORE" > "$FOLDER/changes.patch"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() && steps.upgrade.outputs.title }}
        with:
          name: upgrade
          path: ${{ steps.upgrade.outputs.folder }}
          overwrite: true

  # This job may write, so it runs only git and gh. After a conflict or a failed test the commit
  # is empty, and the report says what to do.
  pull-request:
    needs: upgrade
    if: ${{ !cancelled() && needs.upgrade.outputs.title }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: upgrade
          path: ${{ runner.temp }}/upgrade
      - name: Open or update the pull request
        working-directory: .
        env:
          GH_TOKEN: ${{ secrets.PJRT_VENDOR_TOKEN || github.token }}
          BRANCH: pjrt-vendor/upgrade
          BOT: 41898282+github-actions[bot]@users.noreply.github.com
          TITLE: ${{ needs.upgrade.outputs.title }}
          CHANGES: ${{ runner.temp }}/upgrade/changes.patch
          REPORT: ${{ runner.temp }}/upgrade/report.md
        run: |
          gh auth setup-git
          if [ -s "$CHANGES" ]; then
            git apply --cached --whitespace=nowarn "$CHANGES"
          fi
          git -c user.name="github-actions[bot]" -c user.email="$BOT" commit --quiet --allow-empty --message "$TITLE"
          number=$(gh pr list --head "$BRANCH" --json number,isCrossRepository --jq 'map(select(.isCrossRepository | not))[0].number // empty')
          if [ -z "$number" ]; then
            git push --quiet --force origin "HEAD:refs/heads/$BRANCH"
            gh pr create --head "$BRANCH" --base "$GITHUB_REF_NAME" --title "$TITLE" --body-file "$REPORT"
            exit
          fi
          git fetch --quiet --depth 1 origin "$BRANCH"
          if [ "$(git log -1 --format='%ae %ce' FETCH_HEAD)" != "$BOT $BOT" ]; then
            echo "::warning::Pull request $number has someone's own work in it, so it stays as it is."
            exit
          fi
          if ! git diff --quiet FETCH_HEAD HEAD; then
            git push --quiet --force-with-lease="$BRANCH:$(git rev-parse FETCH_HEAD)" origin "HEAD:refs/heads/$BRANCH"
          fi
          gh pr edit "$number" --title "$TITLE" --body-file "$REPORT"
