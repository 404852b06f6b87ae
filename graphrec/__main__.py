from graphrec.cli import main

main()
