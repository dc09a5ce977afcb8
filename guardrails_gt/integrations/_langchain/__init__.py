"""What chains, functions and agents share: they all carry LangChain's messages and callbacks."""
