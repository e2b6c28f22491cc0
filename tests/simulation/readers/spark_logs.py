"""Spark's event logs, with only the fields that matter here. Times are seconds after `START`."""

import json

START = 1_736_154_000  # 2025-01-06T09:00


def millis(seconds):
    return round((START + seconds) * 1000)


def event(kind, **fields):
    named = {key.replace("_", " "): value for key, value in fields.items()}
    return json.dumps({"Event": f"SparkListener{kind}", **named}, separators=(",", ":"))


def log(*events, end=None, name="app", settings=None, start=0, **more):
    settings = {"master": "yarn", **(settings or {})}
    return "\n".join(
        [
            event("LogStart"),
            event(
                "EnvironmentUpdate", Spark_Properties={f"spark.{k}": v for k, v in settings.items()}
            ),
            event("ApplicationStart", App_ID=name, Timestamp=millis(start), User="ann", **more),
            *events,
            *([] if end is None else [event("ApplicationEnd", Timestamp=millis(end))]),
            "",
        ]
    )


def profile(number, **amounts):
    requests = {name: {"Amount": amount} for name, amount in amounts.items()}
    return event(
        "ResourceProfileAdded", Resource_Profile_Id=number, Executor_Resource_Requests=requests
    )


def added(at, name, cores=1, profile=0):
    info = {"Total Cores": cores, "Resource Profile Id": profile}
    return event("ExecutorAdded", Timestamp=millis(at), Executor_ID=name, Executor_Info=info)


def removed(at, name):
    return event("ExecutorRemoved", Timestamp=millis(at), Executor_ID=name)


def stage(at, tasks):
    return event(
        "StageSubmitted", Stage_Info={"Submission Time": millis(at), "Number of Tasks": tasks}
    )


def stage_end(at):
    return event("StageCompleted", Stage_Info={"Completion Time": millis(at)})


def task_end(at, reason="Success"):
    return event(
        "TaskEnd", Task_End_Reason={"Reason": reason}, Task_Info={"Finish Time": millis(at)}
    )
