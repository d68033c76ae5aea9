"""A small application on the official SDK, for the first guide. It reads OPENAI_BASE_URL and OPENAI_API_KEY."""

import openai

import wirecheck

messages = [
    {"role": "developer", "content": "The code word is heron."},
    {"role": "user", "content": "What is the code word?"},
]
with openai.OpenAI().chat.completions.create(
    model="mock-1", messages=messages, max_completion_tokens=20, stream=True
) as chunks:
    print(wirecheck.assemble_chat(chunks).text)
