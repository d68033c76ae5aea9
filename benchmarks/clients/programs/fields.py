"""Reads a JSON list of chat replies, and prints for each whether Pydantic AI takes it. It opens no connection."""

import asyncio
import json
import sys

import httpx2
from openai import AsyncOpenAI
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


async def takes(body):
    http = httpx2.AsyncClient(transport=httpx2.MockTransport(lambda _: httpx2.Response(200, json=body)))
    client = AsyncOpenAI(base_url="http://127.0.0.1:1/v1", api_key="dummy", max_retries=0, http_client=http)
    model = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))
    try:
        await model_request(model, [ModelRequest.user_text_prompt("Hello")])
    except Exception:
        return False
    return True


print(json.dumps([asyncio.run(takes(body)) for body in json.load(sys.stdin)]))
