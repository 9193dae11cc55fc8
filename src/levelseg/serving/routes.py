"""Those of MONAI Label's endpoints that annotating needs, each behind its guard, and ours for training."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, FastAPI, Request
from fastapi.responses import JSONResponse
from monailabel.endpoints import activelearning, datastore, infer, info, session
from starlette.datastructures import Headers, UploadFile

from levelseg.errors import LevelsegError, printable
from levelseg.serving import guards
from levelseg.serving.app import App
from levelseg.serving.refusals import Refusal, require_only

Asgi = Callable[[dict, Callable, Callable], Awaitable[None]]
THREADS = ThreadPoolExecutor(32, "request")
# The others delete, or keep fields that nothing here reads.
DATASTORE_ROUTES = {
    "GET": ("/", "/image", "/image/info", "/label", "/label/info"),
    "PUT": ("/", "/image", "/label"),
}


def build_server(app: App, hosts: Collection[str]) -> Asgi:
    """MONAI Label's other routers fetch from the web, take paths, or hand out weights and logs."""
    silent = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)  # Requests hold patients' ids.
    api = FastAPI(openapi_url=None, telemetry=silent, exception_handlers={LevelsegError: _answer, OSError: _answer})
    api.state.uploads = app.store.medium.uploads
    kept = {(method, f"/datastore{path}") for method, paths in DATASTORE_ROUTES.items() for path in paths}
    stored = APIRouter(routes=[route for route in datastore.router.routes if (*route.methods, route.path) in kept])

    async def check_inference(request: Request) -> None:
        query, files = request.query_params, await _check_form(request, ["file"], ["result_extension", "result_dtype"])
        if query.get("output") == "dicom_seg":
            raise Refusal("the server gives NIfTI and NRRD; `levelseg segment` writes DICOM SEG")
        if session_id := query.get("session_id"):
            guards.check_session_id(session_id)
            if files or not app.sessions().get_session(session_id):
                raise Refusal("the session has ended, or came with another file", HTTPStatus.NOT_FOUND)
        elif not files:
            app.store.scan(query.get("image", ""))

    api.include_router(info.router)
    api.include_router(activelearning.router)
    api.include_router(infer.router, dependencies=[Depends(check_inference)])
    api.include_router(stored, dependencies=[Depends(_check_storing)])
    api.include_router(session.router, dependencies=[Depends(_check_session)])
    api.include_router(_training(app))
    return _guarded(api, hosts)


async def _check_form(request: Request, files: Collection[str], params: Collection[str]) -> int:
    """Gives the number of uploads, which is at most one."""
    form = await request.form()
    if len(form.multi_items()) > len(form):
        raise Refusal("a request takes each field once, and so at most one file")
    guards.check_params(form.get("params"), params)
    uploads = [(field, value) for field, value in form.multi_items() if isinstance(value, UploadFile)]
    if len(uploads) > 1 or any(field not in files for field, _ in uploads):
        raise Refusal(f"this request takes at most one file, as {' or '.join(files)}")
    for _, upload in uploads:
        upload.filename = guards.checked_name(upload.filename, upload.file, request.app.state.uploads)
    return len(uploads)


async def _check_storing(request: Request) -> None:
    if request.method == "PUT":
        await _check_form(request, ["file", "label"], ["label_info"])
        if not request.query_params.get("image"):
            raise Refusal("the scan's id must be given as ?image=ID")


async def _check_session(request: Request) -> None:
    if request.method != "PUT":
        guards.check_session_id(request.path_params["session_id"])
    elif not await _check_form(request, ["files"], []) or request.query_params.get("uncompress", "false") != "false":
        raise Refusal("a session takes one scan, and no archive")


def _training(app: App) -> APIRouter:
    """MONAI Label's would start a second app to train in, check nothing first, and leave it running when killed."""
    router = APIRouter(prefix="/train")

    @router.get("/")
    def status(check_if_running: bool = False) -> Any:
        if check_if_running and not app.retraining.is_running:
            raise Refusal("no training is running", HTTPStatus.NOT_FOUND)
        return app.retraining.status()

    @router.post("/")
    def start_all(params: Annotated[dict | None, Body()] = None) -> Any:
        shared = dict(params or {})
        require_only(own := shared.pop(app.model_name, {}), app.training_options)
        return {app.model_name: {"result": start(app.model_name, shared | own), "detail": None}}

    @router.post("/{model}")
    def start(model: str, params: Annotated[dict | None, Body()] = None) -> Any:
        return app.train({**(params or {}), "model": model})

    @router.delete("/")
    def stop() -> Any:
        return app.retraining.stop()

    return router


async def _answer(_: object, error: Exception) -> JSONResponse:
    status = HTTPStatus.INTERNAL_SERVER_ERROR if isinstance(error, OSError) else HTTPStatus.BAD_REQUEST
    return JSONResponse({"detail": printable(str(error))}, getattr(error, "status", status))


def _guarded(api: Asgi, hosts: Collection[str]) -> Asgi:
    """MONAI Label's endpoints block their event loop, so each request gets a loop and a thread of its own."""

    async def call(scope: dict, receive: Callable, send: Callable) -> None:
        loop = asyncio.get_running_loop()

        def on_this_loop(function: Callable) -> Callable:
            return lambda *words: asyncio.wrap_future(asyncio.run_coroutine_threadsafe(function(*words), loop))

        async def answer() -> None:
            await api(scope, on_this_loop(receive), on_this_loop(send))

        try:
            guards.check_headers(Headers(scope=scope), hosts)
        except Refusal as refusal:
            await (await _answer(None, refusal))(scope, receive, send)
        else:
            await loop.run_in_executor(THREADS, asyncio.run, answer())

    return call
