"""Uses both routes through the official client, which checks every answer against its types.

It reads OPENAI_BASE_URL and OPENAI_API_KEY.
"""

import openai
import pydantic

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="


class Sum(pydantic.BaseModel):
    n: int


client = openai.OpenAI(_strict_response_validation=True)
model = client.models.list().data[0].id
messages = [{"role": "user", "content": "hello"}]
add = openai.pydantic_function_tool(Sum, name="add")

assert client.models.retrieve("test/small").id == "test/small"
assert client.chat.completions.create(model=model, messages=messages).usage.total_tokens == 18
# An answer would end with the cause if the picture could not be read.
parts = [{"type": "text", "text": "see"}, {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}]
seen = client.chat.completions.create(model=model, messages=[{"role": "user", "content": parts}])
assert seen.choices[0].message.content == "Hello there."
parsed = client.chat.completions.parse(model=model, messages=messages, response_format=Sum)
assert parsed.choices[0].message.parsed == Sum(n=3)
with client.chat.completions.stream(model=model, messages=messages, tools=[add]) as stream:
    asking = stream.get_final_completion().choices[0].message
call = asking.tool_calls[0]
result = {"role": "tool", "tool_call_id": call.id, "content": str(call.function.parsed_arguments.n + 1)}
with client.chat.completions.stream(model=model, messages=[*messages, asking, result], tools=[add]) as stream:
    assert "".join(event.delta for event in stream if event.type == "content.delta") == "It is 2."

assert client.responses.parse(model=model, input="hello", text_format=Sum).output_parsed == Sum(n=3)
with client.responses.stream(model=model, input=messages, tools=[add]) as stream:
    first = stream.get_final_response()
output = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "2"}
with client.responses.stream(model=model, input=[*messages, *first.output, output], tools=[add]) as stream:
    assert stream.get_final_response().output_text == "It is 2."
try:
    openai.OpenAI(api_key="wrong").models.list()
except openai.AuthenticationError as error:
    assert error.code == "invalid_api_key"
else:
    raise AssertionError("a wrong key was accepted")
