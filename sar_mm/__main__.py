from sar_mm.apis.cli import main

main()
