from quadrat.cli import main

main()
