from privsdk._cli import main

main()
