from forge.local.cli import main

main()
