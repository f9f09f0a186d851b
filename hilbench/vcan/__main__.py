from hilbench.vcan.main import main

main()
