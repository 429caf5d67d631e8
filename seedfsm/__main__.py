from seedfsm.cli import main

raise SystemExit(main())
