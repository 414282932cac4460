from covid_bundle.cli import main

main()
