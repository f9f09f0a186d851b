from hilbench.cli.main import main

main()
