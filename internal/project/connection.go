package project

// Connection is a system as the files declare it. Project.Endpoint fills in its variables.
type Connection struct {
	Name string `json:"name" file:"-"`
	At   Pos    `json:"-"`
	// What the connection is for.
	Description string `json:"description,omitempty"`
	// The kind of system.
	Type string `json:"type" file:"required" enum:"postgres,sqlite,smtp,http" later:"mysql,mariadb,hana,sqlserver,odata,files,kafka,spark"`
	// The address of a postgres, smtp or http server.
	URL string `json:"url,omitempty"`
	// The file of a sqlite database, relative to the project's folder.
	Path string `json:"path,omitempty"`
	// The most connections that are open at once.
	MaxConnections string `json:"max_connections,omitempty"`
	// The sender of e-mails.
	From string `json:"from,omitempty"`
	// The user of an smtp or http server, if the url has none.
	User string `json:"user,omitempty"`
	// That user's password.
	Password string `json:"password,omitempty"`
	// Headers for every request to an http server, such as Authorization.
	Headers map[string]string `json:"headers,omitempty"`
}

// The types of connection.
const (
	Postgres = "postgres"
	SQLite   = "sqlite"
	SMTP     = "smtp"
	HTTP     = "http"
)

// Endpoint is a connection with its variables filled in. It holds secrets.
type Endpoint struct {
	Name, Type string
	URL        string
	// Path is absolute.
	Path string
	// MaxConnections is 0 for no bound.
	MaxConnections int
	From           string
	User, Password string
	Headers        map[string]string
}
