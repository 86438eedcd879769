# Run a program on the pinned CUDA plugin, with the CUDA libraries that it was built against.
# Start it by hand, or label a pull request `test-cuda`. That runs the pull request's code on
# your GPU runner, so read it first.
name: pjrt-vendor CUDA

on:
  workflow_dispatch:
  pull_request:
    types: [labeled]

{settings}

jobs:
  cuda:
    if: github.event_name == 'workflow_dispatch' || github.event.label.name == 'test-cuda'
    runs-on: ${{ vars.PJRT_VENDOR_CUDA_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - name: Require a GPU runner
        if: ${{ !vars.PJRT_VENDOR_CUDA_RUNNER }}
        working-directory: .
        run: |
          echo "::error::Set the repository variable PJRT_VENDOR_CUDA_RUNNER to the label of a Linux runner with an NVIDIA GPU and its driver."
          exit 1
{checkout}
{setup}
      - name: Check
        run: python -m pjrt_vendor.cli.action check
      - name: Install the CUDA libraries of the locked release
        run: |
          pjrt-vendor cuda-requirements > "$RUNNER_TEMP/cuda-requirements.txt"
          python -m pip install --requirement "$RUNNER_TEMP/cuda-requirements.txt"
      - name: Run a program on the plugin
        run: pjrt-vendor doctor cuda
      # Add your own tests here. `pjrt-vendor env` points a framework at the plugin.
