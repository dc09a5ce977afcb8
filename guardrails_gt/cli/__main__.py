from guardrails_gt.cli import main

main()
