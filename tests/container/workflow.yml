on: pull_request
jobs:
  evals:
    runs-on: ubuntu-latest
    steps:
      # act copies the test's checkout instead of cloning.
      - uses: actions/checkout@v7
      - name: Give the checkout to another user, as on a hosted runner
        run: find . -path ./.action -prune -o -exec chown --no-dereference 1001:1001 {} +
      - id: evals
        uses: ./.action
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - name: Show the outputs to the test
        if: always()
        run: echo "step outputs:" $OUTPUTS
        env:
          OUTPUTS: ${{ toJSON(steps.evals.outputs) }}
