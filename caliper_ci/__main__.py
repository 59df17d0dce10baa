from caliper_ci.cli.main import main

main()
