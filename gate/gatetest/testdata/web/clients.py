import asyncio
import http.client
import urllib.request

import aiohttp
import httpx
import requests
import urllib3

TIMEOUT = 60  # httpx and urllib3 would give up after a few seconds, which a busy emulator can take


async def with_aiohttp(url):
    async with aiohttp.ClientSession() as session, session.get(url) as reply:
        return await reply.text()


async def with_own_transport(url):
    async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(retries=1), timeout=TIMEOUT) as client:
        return (await client.get(url)).text


def with_http_client(url):
    conn = http.client.HTTPSConnection(url.split("/")[2])
    conn.request("GET", "/v1/a")
    return conn.getresponse().read().decode()


CLIENTS = {
    "urllib": lambda url: urllib.request.urlopen(url).read().decode(),
    "requests": lambda url: requests.get(url).text,
    "httpx": lambda url: httpx.get(url, timeout=TIMEOUT).text,
    "aiohttp": lambda url: asyncio.run(with_aiohttp(url)),
    "urllib3": lambda url: urllib3.request("GET", url, retries=False, timeout=TIMEOUT).data.decode(),
    "http.client": with_http_client,
}
for name, get in CLIENTS.items():
    try:
        refusal = get("https://other.example.test/")
    except Exception as error:
        refusal = str(error)
    print(name, get("https://api.example.test/v1/a"), "other.example.test is out of reach: this task can reach only http" in refusal)
print(asyncio.run(with_own_transport("https://api.example.test/v1/a")))
print(requests.post("http://plain.example.test/a?q=1", data=iter([b"chun", b"ked"])).text)
outside = requests.get("https://api.example.test/v2/a")
print(outside.status_code, outside.json()["message"].split(":")[1])
