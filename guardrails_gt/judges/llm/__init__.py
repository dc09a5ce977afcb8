"""Judges that ask an LLM. They share one prompt, one schema and one validation."""

from guardrails_gt.judges.llm.chat_model import LangChainJudge
from guardrails_gt.judges.llm.openai_sdk import OpenAIJudge

__all__ = ["LangChainJudge", "OpenAIJudge"]
