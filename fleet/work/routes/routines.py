from datetime import datetime

from fleet.employees.lookup import find_employed, find_employee
from fleet.routing import Anyone, TheController, View, api_router
from fleet.work import routines
from fleet.work.routes.shared import journal
from fleet.work.routines import NewRoutine, RoutineChange

router = api_router("routines")


class RoutineView(View):
    id: str
    title: str
    brief: str
    days: str
    time: str
    zone: str
    on: bool
    next_at: datetime | None


@router.get("/employees/{employee}/routines")
def list_routines(controller: TheController, caller: Anyone, employee: str) -> list[RoutineView]:
    with controller.read() as db:
        found = routines.routines_of(db, find_employee(db, caller, employee).id)
    return [RoutineView.model_validate(routine) for routine in found]


@router.post("/employees/{employee}/routines", status_code=201)
def add_routine(
    controller: TheController, caller: Anyone, employee: str, wanted: NewRoutine
) -> RoutineView:
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        routine = routines.add_routine(db, found, wanted)
        journal(db, caller, "routine.add", found, routine=routine.title, on=bool(wanted.on))
    return RoutineView.model_validate(routine)


@router.get("/employees/{employee}/routines/{routine:path}")
def show_routine(
    controller: TheController, caller: Anyone, employee: str, routine: str
) -> RoutineView:
    with controller.read() as db:
        row = routines.find_routine(db, find_employee(db, caller, employee), routine)
    return RoutineView.model_validate(row)


@router.patch("/employees/{employee}/routines/{routine:path}")
def change_routine(
    controller: TheController, caller: Anyone, employee: str, routine: str, change: RoutineChange
) -> RoutineView:
    """By id or title. Switching it off drops the occurrences that still wait."""
    with controller.write() as db:
        found = find_employed(db, caller, employee)
        row = routines.find_routine(db, found, routine)
        routines.change_routine(db, found, row, change)
        changes = change.model_dump(exclude_none=True)
        journal(db, caller, "routine.set", found, routine=row.title, **changes)
    return RoutineView.model_validate(row)


@router.delete("/employees/{employee}/routines/{routine:path}")
def remove_routine(
    controller: TheController, caller: Anyone, employee: str, routine: str
) -> RoutineView:
    with controller.write() as db:
        found = find_employee(db, caller, employee)
        row = routines.find_routine(db, found, routine)
        routines.remove_routine(db, found, row)
        journal(db, caller, "routine.remove", found, routine=row.title)
    return RoutineView.model_validate(row)
