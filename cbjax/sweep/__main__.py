from cbjax.cli import main

main("sweep")
