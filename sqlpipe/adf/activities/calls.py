"""How ADF sends a request of Web, WebHook or a Function, and what it makes of the answer."""

from typing import Any

from sqlpipe.connections.http.messages import Answer


def headers_for(body: Any, headers: dict[str, str]) -> dict[str, str]:
    has_type = any(name.lower() == "content-type" for name in headers)
    return headers | ({} if has_type or body is None else {"Content-Type": "application/json"})


def output_of(answer: Answer) -> dict[str, Any]:
    given = body if isinstance(body := answer.body, dict) else {"Response": answer.text}
    return {**given, "ADFWebActivityResponseHeaders": answer.headers}
