"""Routes that list, collect and delete jobs."""

from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from ringd_client.models import Items, JobInfo

from ..batch.result import ANY_RESULT
from ..paging import PageDep
from ..routing import StateDep, new_router

router = new_router("/v1/jobs", "jobs")


@router.get("")
async def list_jobs(state: StateDep, page: PageDep) -> Items[JobInfo]:
    return Items[JobInfo](items=[job.describe() for job in page.of(state.jobs, "job")])


@router.get("/{id}")
async def get_job(id: str, state: StateDep) -> JobInfo:
    return state.jobs.get(id).describe()


@router.get("/{id}/result", response_class=Response, responses=ANY_RESULT)
async def get_job_result(id: str, request: Request, state: StateDep) -> Response:
    """Wait for a job, and return the response or error that its route would have returned."""
    job = state.jobs.get(id)
    await job.wait()
    if await request.is_disconnected():
        raise ClientDisconnect
    response: Response = (await job.result())()
    return response


@router.delete("/{id}", status_code=204)
async def delete_job(id: str, state: StateDep) -> None:
    """Delete a job's result, or cancel its work if that has not finished."""
    state.jobs.delete(id)
