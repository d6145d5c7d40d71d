from flow_assets.cli.main import main

main()
