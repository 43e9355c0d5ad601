"""The least that a gateway could do: FastAPI hands each body to aiokafka, and checks nothing."""

import sys
from contextlib import asynccontextmanager

import uvicorn
from aiokafka import AIOKafkaProducer
from fastapi import FastAPI, Request, Response

BROKER, PREFIX, PORT = sys.argv[1:]


@asynccontextmanager
async def lifespan(app):
    async with AIOKafkaProducer(bootstrap_servers=BROKER, enable_idempotence=True) as app.state.producer:
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/v1/streams/{stream}/{what}")
async def publish(stream: str, what: str, request: Request):
    topic = f"{PREFIX}.{'frames' if what == 'frames' else 'trajectories'}"
    await app.state.producer.send_and_wait(topic, await request.body(), stream.encode())
    return Response(status_code=202)


uvicorn.run(app, port=int(PORT), access_log=False)
