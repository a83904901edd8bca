package api

// Routes has a line for each method of the Service. One that has none can't be called from outside the process.
var Routes = []Route{
	{"Holder", "GET /server", SignedIn, "Say which process answers"},
	{"Events", "GET /events", Somewhere(Viewer), "Follow runs, log lines and states as they change"},

	{"Status", "GET /objects", Somewhere(Viewer), "List the flows and chains with their states"},
	{"Object", "GET /objects/{name}", In(Viewer), "Show an object's state"},
	{"Lineage", "GET /objects/{name}/lineage", In(Viewer), "Show where an object's data comes from and goes to"},
	{"Explain", "POST /objects/{name}/explain", In(Viewer).AsQuery(), "Say what a transformation would do now, and why"},
	{"Verify", "POST /objects/{name}/verify", In(Integrator), "Compare a flow's targets with their sources or query"},
	{"Retry", "POST /objects/{name}/retry", In(Integrator), "Repeat what failed in an object's last run"},
	{"Pause", "POST /objects/{name}/pause", In(Integrator), "Pause a flow, or one of its objects"},
	{"Resume", "POST /objects/{name}/resume", In(Integrator), "Resume a flow, or one of its objects"},
	{"Stop", "POST /objects/{name}/stop", In(Integrator), "Remove a flow's capture from its source"},
	{"Reload", "POST /objects/{name}/reload", In(Integrator), "Load a flow again in full"},
	{"Set", "PATCH /objects/{name}/settings", In(Integrator), "Change a flow's run settings"},

	{"Runs", "GET /runs", Somewhere(Viewer), "List runs, the newest first"},
	{"Run", "POST /runs", In(Integrator), "Run an object or a selection"},
	{"FindRun", "GET /runs/{run}", InRun(Viewer), "Show a run"},
	{"Logs", "GET /runs/{run}/logs", InRun(Viewer), "Read a run's log"},
	{"Cancel", "POST /runs/{run}/cancel", InRun(Integrator), "End a run cleanly"},
	{"Usage", "GET /usage", Somewhere(Viewer), "Total run hours and rows"},

	{"Schedules", "GET /schedules", Somewhere(Viewer), "List the schedules"},
	{"NextRuns", "GET /schedules/{name}/next", In(Viewer), "List the times at which a schedule is due"},
	{"PauseSchedule", "PATCH /schedules/{name}", In(Integrator), "Pause or resume a schedule"},

	{"Browse", "GET /connections/{connection}/objects", Somewhere(Modeler), "List what a connection holds"},
	{"Check", "GET /check", Everywhere(Modeler), "Validate the project's files"},
	{"Plan", "GET /plan", Somewhere(Modeler), "Say what a deploy would do"},
	{"Deploy", "POST /deployments", Somewhere(Modeler), "Deploy the project's files"},
	{"Rollback", "POST /deployments/rollback", Somewhere(Modeler), "Undo the last deploy"},
	{"Drop", "DELETE /tables/{name}", In(Modeler), "Discard a table that has left the definitions"},

	{"SQL", "POST /sql", Somewhere(Viewer).AsQuery(), "Run a query, or as an administrator a script that writes"},
	{"Load", "POST /loads", Everywhere(Administrator), "Load files of the server, or of a connection, into a table"},

	{"Export", "POST /export", Everywhere(Modeler), "Pack objects with all that they depend on"},
	{"Import", "POST /import", Everywhere(Administrator), "Write a package, or an export of Datasphere's, into the project's files"},
	{"Backup", "POST /backups", Everywhere(Administrator), "Copy the data folder to a folder on the server"},

	{"Graph", "GET /lineage", Somewhere(Viewer), "Show how data flows through the whole project"},
	{"Tables", "GET /tables", Somewhere(Viewer), "List the tables and views with their columns"},
	{"Pulse", "GET /objects/{name}/pulse", In(Viewer), "List a replication flow's recent throughput and lag"},

	{"Outline", "GET /project", Somewhere(Viewer), "List what the project's files declare"},
	{"Grammar", "GET /project/grammar", SignedIn, "Describe the keys of the project's files"},
	{"Declaration", "GET /declarations/{kind}/{name}", InSpace(Viewer), "Show an object or a connection as it is typed"},
	{"Edit", "PUT /declarations/{kind}/{name}", InSpace(Modeler), "Add, change, rename or remove a declaration in the files"},
	{"TryEdit", "POST /drafts/{kind}/{name}", InSpace(Modeler), "Say what an edit would write, and what is wrong with it"},
	{"TryStep", "POST /drafts/{kind}/{name}/preview", InSpace(Modeler).AsQuery(), "Show the first rows of an edited flow, view or step"},
	{"TryConnection", "POST /drafts/{kind}/{name}/test", Everywhere(Administrator), "Connect as an edited connection says"},
	{"TrySchedule", "POST /drafts/schedule", Somewhere(Viewer), "List the next times of a schedule that is not saved"},
	{"SourceColumns", "GET /connections/{connection}/columns", Somewhere(Modeler), "List the columns of a connection's object"},

	{"Users", "GET /users", Somewhere(Administrator), "List the users with their roles"},
	{"AddUser", "POST /users", Everywhere(Administrator), "Add a user"},
	{"RemoveUser", "DELETE /users/{user}", Everywhere(Administrator), "Remove a user with all roles and tokens"},
	{"SetPassword", "PUT /users/{user}/password", SignedIn, "Change your password, or as an administrator of all spaces anyone's"},
	{"Grant", "PUT /users/{user}/grants/{space}", InSpace(Administrator), "Give a user a role in a space"},
	{"Revoke", "DELETE /users/{user}/grants/{space}", InSpace(Administrator), "Take a user's role in a space away"},
	{"Tokens", "GET /tokens", SignedIn, "List your tokens, or as an administrator of all spaces everyone's"},
	{"CreateToken", "POST /tokens", SignedIn, "Make a token for yourself, or as an administrator of all spaces for anyone"},
	{"RevokeToken", "DELETE /tokens/{id}", SignedIn, "Revoke one of your tokens, or as an administrator of all spaces anyone's"},
	{"Audit", "GET /audit", Somewhere(Administrator), "Read the audit log, the newest entry first"},

	{"RunChain", "POST /datasphere/tasks/chains/{space}/run/{chain}", InSpace(Integrator), "Start a task chain, as Datasphere does"},
	{"RetryChain", "POST /datasphere/tasks/chains/{space}/retry/{chain}", InSpace(Integrator), "Retry a task chain, as Datasphere does"},
	{"CancelTask", "POST /datasphere/tasks/chains/{space}/cancel/{logId}", InSpace(Integrator), "Cancel a run, as Datasphere does"},
	{"TaskLog", "GET /datasphere/tasks/logs/{space}/{logId}", InSpace(Viewer), "Show a run's status, as Datasphere does"},
}
