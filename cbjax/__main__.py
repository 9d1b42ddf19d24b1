from cbjax.cli import main

main()
