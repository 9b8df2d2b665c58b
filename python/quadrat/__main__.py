from quadrat.launcher.cli import main

main()
