"""The shapes of Annif's requests and replies. As in Annif, unknown fields are passed over."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field, RootModel


class SuggestOptions(BaseModel):
    limit: int = Field(10, ge=0, description="The most subjects to return, up to `max_k`.")
    threshold: float = Field(0, ge=0, le=1, description="The lowest score to return.")
    language: str | None = Field(None, description="That of each `label`: one of the vocabulary's.")


class SuggestForm(SuggestOptions):
    text: str = Field(description="Fields named `metadata_*` are further text.")


class Document(BaseModel):
    text: str = Field(description="It may be empty.")
    document_id: str | None = Field(None, description="Given back, or learned as the `id`.")
    metadata: dict[str, str] = Field({}, description="Further text, by the name of its field.")


class Documents(BaseModel):
    documents: list[Document] = Field(max_length=32, description="The inputs.")


class Subject(BaseModel):
    uri: str = Field(description="The label.")


class IndexedDocument(Document):
    text: str = Field("", description="A document that lacks it is left out.")
    subjects: list[Subject] = Field([], description="All that apply. Without any, it is left out.")


class IndexedDocuments(RootModel[list[IndexedDocument]]):
    pass


class ApiInfo(BaseModel):
    title: str = Field(description="Of this API.")
    version: str = Field(description="Of oplt.")


class Backend(BaseModel):
    backend_id: str = Field(description="`oplt`")


class Vocab(BaseModel):
    vocab_id: str = Field(description="The model's name: each has a vocabulary of its own.")
    languages: list[str] = Field(description="Those of its names.")
    size: int | None = Field(description="How many concepts it has, deprecated ones included.")
    loaded: bool = Field(description="False if there is none, or the model is not in memory.")


class Vocabs(BaseModel):
    vocabs: list[Vocab] = Field(description="Those of the models that have one.")


class Project(BaseModel):
    project_id: str = Field(description="The model's name.")
    name: str = Field(description="The same.")
    language: str = Field(description="`mul`, the code for several: a model is bound to none.")
    backend: Backend = Field(description="What makes the suggestions.")
    vocab: Vocab = Field(description="Its vocabulary.")
    vocab_language: str | None = Field(description="That of most display names, if they have one.")
    metadata_fields: list[str] = Field(description="Empty, as every field that is sent is read.")
    is_trained: bool = Field(description="Whether it has learned an example.")
    modification_time: datetime | None = Field(description="The time of its latest event.")


class Projects(BaseModel):
    projects: list[Project] = Field(description="The models that this replica serves.")


class Suggestion(Subject):
    label: str = Field(description="Its name, or else the URI.")
    notation: str | None = Field(description="Where the vocabulary gives one.")
    score: float = Field(description="From 0 to 1.")


class Suggestions(BaseModel):
    results: list[Suggestion] = Field(description="Best first.")


class DocumentSuggestions(Suggestions):
    document_id: str | None = Field(description="As it was sent.")


class LanguageQuestion(BaseModel):
    text: str = Field(description="Its first 1,000 characters are read.")
    languages: list[Annotated[str, Field(min_length=2, max_length=3)]] = Field(
        min_length=1, max_length=5, description="The candidates' codes.", examples=[["en", "fi"]]
    )


class DetectedLanguage(BaseModel):
    language: str | None = Field(description="A candidate, or null for all other languages.")
    score: float = Field(description="Its probability.")


class DetectedLanguages(BaseModel):
    results: list[DetectedLanguage] = Field(description="The likeliest first.")
