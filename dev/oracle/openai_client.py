"""Hold heed's server to OpenAI's own client, which here checks every response against its types.

The arguments are the URL and key of internal/play/serve's test server, whose model says what the
user said, a byte for each token.
"""

import json
import sys
from collections.abc import Callable
from typing import Any

import openai

CALL = '\u2039tool_call>{"name": "find", "arguments": {"what": "egg"}}\u2039/tool_call>'
TOOLS: Any = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]


def user(text: str) -> list[Any]:
    return [{"role": "user", "content": text}]


def refusal(kind: type[openai.APIError], request: Callable[[], object]) -> openai.APIError:
    try:
        request()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def main(url: str, key: str) -> None:
    client = openai.OpenAI(
        base_url=url,
        api_key=key,
        max_retries=0,
        http_client=openai.DefaultHttpxClient(trust_env=False),
        _strict_response_validation=True,
    )
    (model,) = [card.id for card in client.models.list()]
    assert client.models.retrieve(model).id == model
    chat = client.chat.completions

    whole = chat.create(model=model, messages=user("héllo END bye"), stop=["END"], temperature=0)
    assert (whole.choices[0].message.content, whole.choices[0].finish_reason) == ("héllo ", "stop")
    assert whole.usage and whole.usage.total_tokens == whole.usage.prompt_tokens + 10

    usage: Any = {"include_usage": True}
    *chunks, last = chat.create(model=model, messages=user("né"), stream=True, stream_options=usage)
    assert [chunk.choices[0].delta.content for chunk in chunks] == ["n", "é", None]
    assert last.usage and last.usage.completion_tokens == 4

    asked = user("On it." + CALL + CALL)
    with chat.stream(model=model, messages=asked, tools=TOOLS) as stream:
        streamed = stream.get_final_completion()
    for completion in [chat.create(model=model, messages=asked, tools=TOOLS), streamed]:
        choice: Any = completion.choices[0]
        calls = choice.message.tool_calls
        assert (choice.message.content, choice.finish_reason) == ("On it.", "tool_calls")
        assert [json.loads(call.function.arguments) for call in calls] == [{"what": "egg"}] * 2
        results: Any = [
            {"role": "tool", "tool_call_id": call.id, "content": "here"} for call in calls
        ]
        after = chat.create(model=model, messages=[*asked, choice.message, *results], tools=TOOLS)
        assert after.choices[0].message.content == "ok"

    def ask(text: str = "a", **parameters: Any) -> object:
        return chat.create(**{"model": model, "messages": user(text), **parameters})

    assert refusal(openai.BadRequestError, lambda: ask(n=2)).param == "n"
    assert (
        refusal(openai.BadRequestError, lambda: ask("?" * 1000)).code == "context_length_exceeded"
    )
    assert refusal(openai.NotFoundError, lambda: ask(model="other")).code == "model_not_found"
    refusal(openai.AuthenticationError, client.with_options(api_key="wrong").models.list)
    broken = chat.create(model=model, messages=user("breakdown"), stream=True)
    assert refusal(openai.APIError, lambda: list(broken)).code == "reply_failed"


if __name__ == "__main__":
    main(*sys.argv[1:])
