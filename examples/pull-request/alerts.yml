# A GitHub Actions workflow that fails a pull request whose alert rules cannot fire, or would reach nobody.
# Copy it to .github/workflows/, and set the paths of your rules and routes.
name: alerts

on:
  pull_request:
    paths: ['monitoring/**']

permissions:
  contents: read

jobs:
  scan:
    # It must be able to reach Prometheus. Smith only reads.
    runs-on: self-hosted
    # A fork's code must not run inside your network.
    if: github.event.pull_request.head.repo.full_name == github.repository
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install Smith
        # Where you keep the file that "npm pack" makes in Smith's clone.
        run: npm install --global "$SMITH_PACKAGE"
        env:
          SMITH_PACKAGE: ${{ vars.SMITH_PACKAGE }}
      - name: Scan
        run: >-
          smith scan --prometheus "$PROMETHEUS" --token-env PROMETHEUS_TOKEN
          --rules monitoring/rules/*.yml --routes monitoring/alertmanager.yml --out scan.html
        env:
          PROMETHEUS: ${{ vars.PROMETHEUS }}
          PROMETHEUS_TOKEN: ${{ secrets.PROMETHEUS_TOKEN }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: scan
          path: scan.html
