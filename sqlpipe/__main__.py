from sqlpipe.cli import main

main()
