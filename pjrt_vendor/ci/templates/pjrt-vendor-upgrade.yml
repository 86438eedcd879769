# Keep one pull request open with the newest release that meets the config's requirements.
# Needs "Allow GitHub Actions to create and approve pull requests" in the repository's settings.
name: pjrt-vendor upgrade

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

concurrency: ${{ github.workflow }}

{settings}

jobs:
  upgrade:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      pull-requests: write
    steps:
{setup}
      - name: Upgrade
        id: upgrade
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: python -m pjrt_vendor.cli.action upgrade
      # After a conflict too: the commit is then empty, and the report says what to do.
      - name: Open or update the pull request
        if: ${{ !cancelled() && steps.upgrade.outputs.title }}
        env:
          GH_TOKEN: ${{ secrets.PJRT_VENDOR_TOKEN || github.token }}
          BRANCH: pjrt-vendor/upgrade
          BOT: 41898282+github-actions[bot]@users.noreply.github.com
          TITLE: ${{ steps.upgrade.outputs.title }}
          REPORT: ${{ steps.upgrade.outputs.report }}
        run: |
          gh auth setup-git
          git add --all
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
