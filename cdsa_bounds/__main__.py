from cdsa_bounds.cli import main

main()
