from truthgap.cli import main

main()
