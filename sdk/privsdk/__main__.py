from privsdk._commands.main import main

main()
