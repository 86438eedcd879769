from pjrt_vendor.cli.main import main

main()
