# A GitHub Actions workflow that audits each pull request. Copy it to .github/workflows/.
# docs/audit.md says what to set up.
name: Chock audit

# This trigger runs the target branch's copy of this file, so a pull request cannot edit its own
# gate. It is safe only while nothing from the pull request is checked out or run.
on: pull_request_target

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - name: Install chockctl
        env:
          PACKAGE_URL: ${{ vars.CHOCKCTL_PACKAGE_URL }}
          PACKAGE_SHA256: ${{ vars.CHOCKCTL_PACKAGE_SHA256 }}
        run: |
          curl --fail --silent --show-error --location "$PACKAGE_URL" >"$RUNNER_TEMP/chockctl.deb"
          echo "$PACKAGE_SHA256  $RUNNER_TEMP/chockctl.deb" | sha256sum --check
          sudo apt-get install --yes "$RUNNER_TEMP/chockctl.deb"

      - name: Audit
        env:
          NUMBER: ${{ github.event.pull_request.number }}
          BASE: refs/remotes/origin/${{ github.base_ref }}
          HEAD: ${{ github.event.pull_request.head.sha }}
          CHOCK_ROOT: ${{ vars.CHOCK_ROOT }}
          CHOCK_SERVER: ${{ vars.CHOCK_SERVER }}
          CHOCK_PIN: ${{ vars.CHOCK_PIN }}
          CHOCK_TOKEN: ${{ secrets.CHOCK_TOKEN }}
        run: |
          git fetch --no-tags origin "refs/pull/$NUMBER/head" "+refs/notes/*:refs/notes/*"
          options=(--markdown --require-approver --require-base-policy)
          if [[ -n $CHOCK_SERVER ]]; then
            (umask 077 && printenv CHOCK_TOKEN >"$RUNNER_TEMP/token")
            options+=(--server "$CHOCK_SERVER" --token-file "$RUNNER_TEMP/token" --wait 5m)
            [[ -z $CHOCK_PIN ]] || options+=(--pin "$CHOCK_PIN")
          fi
          printenv CHOCK_ROOT >"$RUNNER_TEMP/root.json"
          chockctl audit "$BASE..$HEAD" --root "$RUNNER_TEMP/root.json" "${options[@]}" \
            >>"$GITHUB_STEP_SUMMARY"
