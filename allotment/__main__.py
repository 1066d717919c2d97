from allotment.cli import main

main()
