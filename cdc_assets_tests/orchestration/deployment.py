"""A workspace under Dagster, in this process, and a webhook on loopback for it to call."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import dagster as dg

from cdc_assets import build_definitions

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Deployment:
    def __init__(self, workspace, **options):
        self.workspace = workspace
        self.options = options
        self.instance = dg.DagsterInstance.ephemeral()
        self.cursors = {}
        self.reload()

    def reload(self):
        self.definitions = build_definitions(self.workspace.save_rules(), **self.options)

    def materialize(self, *keys, checks=True, config=None):
        """The whole job, or else the assets with these keys."""
        self.workspace.save_rules()
        job = self.definitions.resolve_job_def("rebuild_tables")
        if keys:
            selection = {dg.AssetKey.from_user_string(key) for key in keys}
            job = job.get_subset(asset_selection=selection, asset_check_selection=None if checks else set())
        return job.execute_in_process(QUIET | (config or {}), instance=self.instance, raise_on_error=False)

    def tick(self, name):
        """Evaluate a sensor, and keep its cursor and its events as the daemon would."""
        self.workspace.save_rules()
        context = dg.build_sensor_context(self.instance, self.cursors.get(name), definitions=self.definitions)
        tick = self.definitions.resolve_sensor_def(name).evaluate_tick(context)
        self.cursors[name] = tick.cursor
        for event in tick.asset_events:
            self.instance.report_runless_asset_event(event)
        return tick


def checks_of(result):
    return {(each.asset_key.path[-1], each.check_name): each for each in result.get_asset_check_evaluations()}


def metadata_of(result, key):
    events = (event.materialization for event in result.get_asset_materialization_events())
    (metadata,) = (each.metadata for each in events if each.asset_key.to_user_string() == key)
    return {name: plain(value) for name, value in metadata.items()}


def plain(value):
    return [record.data for record in value.records] if isinstance(value, dg.TableMetadataValue) else value.value


def failure_of(result):
    return "\n".join(event.step_failure_data.error.message for event in result.get_step_failure_events())


class Webhook(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/very-secret"
        self.status = 200
        self.bodies = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def events(self):
        """Those that came since the last call."""
        bodies, self.bodies = self.bodies, []
        return [(event["event"], event["table"]) for body in bodies for event in body["events"]]


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.bodies.append(body)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass
