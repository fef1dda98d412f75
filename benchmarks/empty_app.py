"""The yardstick for HTTP: a FastAPI route that takes a prediction's body and does nothing."""

from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()


class Body(BaseModel):
    text: str


@app.post("/predict")
async def predict(body: Body) -> dict[str, list[str]]:
    return {"labels": []}
