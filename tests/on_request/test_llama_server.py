"""`make test-llama`: a real server and a tiny model. It proves the protocol, never accuracy."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace
from urllib.request import urlopen

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy the weights' type)
import pytest
from huggingface_hub import hf_hub_download
from langchain_openai import ChatOpenAI
from openai import OpenAI
from safetensors.numpy import load_file

from guardrails_gt import Guard, LangChainJudge, OpenAIJudge, Policy
from guardrails_gt.testing import ScriptedJudge
from tests.support.command import eventually, free_port
from tests.support.openai_calls import APIS, call

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_gguf(path):
    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(REPO, f"{name}.json")).read_text())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q": config["num_attention_heads"], "k": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q"])
    writer.add_head_count_kv(heads["k"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    ids, special = tokenizer["model"]["vocab"], {each["id"] for each in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types([3 if id in special else 1 for id in range(len(ids))])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([each if isinstance(each, str) else " ".join(each) for each in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_chat_template(chat["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in load_file(hf_hub_download(REPO, "model.safetensors")).items():
        if rotary := re.search(r"\.([qk])_proj", name):
            # llama.cpp rotates neighbouring rows, where transformers rotates the two halves.
            halves = weight.reshape(heads[rotary[1]], 2, -1, weight.shape[1])
            weight = halves.swapaxes(1, 2).reshape(weight.shape)
        kind = "float32" if weight.ndim == 1 else "float16"
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.astype(kind))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if not shutil.which("llama-server"):
        pytest.fail("needs llama-server: micromamba install -c conda-forge llama.cpp")
    model, port = tmp_path_factory.mktemp("llama") / "model.gguf", free_port()
    write_gguf(model)
    options = f"--host 127.0.0.1 --port {port} --ctx-size 4096 --threads 1 --seed 1 --temp 0.3"
    options += " --n-predict 300"
    with subprocess.Popen(["llama-server", "--model", model, *options.split()]) as server:
        try:
            eventually(lambda: urlopen(f"http://127.0.0.1:{port}/health"))
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def nudged():
    """So small a model rambles up to any limit, unless it is nudged to close strings and lists."""
    ids = json.loads(Path(hf_hub_download(REPO, "tokenizer.json")).read_text())["model"]["vocab"]
    goes_on = re.compile(r'},|\["|\[$')
    nudges = {token: -100 for token in ids if goes_on.search(token)} | {'",': 5, "],": 3, "]}": 3}
    return {"logit_bias": {str(ids[token]): by for token, by in nudges.items()}}


def on_the_sdk(url):
    return OpenAIJudge("tiny", client=OpenAI(base_url=url, api_key="none"), parameters=nudged())


def on_langchain(url):
    return LangChainJudge(ChatOpenAI(model="tiny", base_url=url, api_key="none", **nudged()))


@pytest.mark.parametrize("build", [on_the_sdk, on_langchain])
def test_the_server_answers_in_the_schema_and_no_wrong_figure_passes(url, build):
    guard = Guard(judge=build(url), timeout=300)
    results = [
        guard.check(f"Returns take {days} days.", reference="Returns take 30 days.")
        for days in (60, 45)
    ]
    kinds = [result.error.kind if result.error else result.status for result in results]
    print(kinds)
    # So small a model may still reach the limit, or quote what is not there.
    assert {"drifted", "incomplete"} & set(kinds)
    assert set(kinds) <= {"drifted", "incomplete", "truncated"}
    assert all(result.usage.input_tokens and result.usage.output_tokens for result in results)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("way", ["create", "stream"])
def test_the_proxy_guards_it_as_an_upstream(url, service, api, way):
    pinned = {"guardrails_gt": {"reference": "Returns take 30 days."}}
    short = {"max_tokens" if "chat" in api else "max_output_tokens": 12}

    def text(*verdicts, **policy):
        service.use(SimpleNamespace(url=url), judge=ScriptedJudge(verdicts), **policy)
        return call(service.client(), api, way, extra_body=pinned, **short).text

    assert text("drifted") == Policy().fallback
    retried = text("drifted", "drifted", on_drift="retry", max_retries=1, on_exhausted="flag")
    assert retried.strip() and retried == service.judge.cases[1].response
    assert service.client().models.list().data
