from beliefkit.cli.main import main

main()
