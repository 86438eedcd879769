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
