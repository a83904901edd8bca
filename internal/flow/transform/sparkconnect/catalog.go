package sparkconnect

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"strings"

	"weir/internal/fault"
	"weir/internal/files/storage"
)

// Attach gives the session, under a name, the Iceberg tables of a files connection whose folder has the address root.
// Where the connection has no keys for its store, Spark uses its own.
func (s *Session) Attach(ctx context.Context, name string, files storage.Config, root string) error {
	properties := map[string]string{"type": "hadoop", "warehouse": root}
	if files.Catalog != "" {
		properties = restCatalog(files)
	}
	switch scheme, _, _ := strings.Cut(root, "://"); scheme {
	case "s3":
		if err := s3Settings(properties, files); err != nil {
			return err
		}
	case "abfss":
		properties["hadoop.fs.azure.account.key."+files.User+".dfs.core.windows.net"] = files.Password
	}
	settings := map[string]string{"spark.sql.catalog." + name: "org.apache.iceberg.spark.SparkCatalog"}
	for key, value := range properties {
		if value != "" {
			settings["spark.sql.catalog."+name+"."+key] = value
		}
	}
	return s.Set(ctx, settings)
}

func restCatalog(files storage.Config) map[string]string {
	properties := map[string]string{"type": "rest", "uri": files.Catalog, "warehouse": files.Warehouse, "rest-metrics-reporting-enabled": "false"}
	for name, value := range files.Headers {
		properties["header."+name] = value
	}
	if o := files.OAuth; o.TokenURL != "" {
		properties["rest.auth.type"], properties["oauth2-server-uri"] = "oauth2", o.TokenURL
		properties["credential"], properties["scope"] = o.ClientID+":"+o.ClientSecret, o.Scope
	}
	return properties
}

// s3Settings has Iceberg's own client read and write the files. Only a folder that is its own catalog needs Hadoop's too.
func s3Settings(properties map[string]string, files storage.Config) error {
	properties["io-impl"] = "org.apache.iceberg.aws.s3.S3FileIO"
	// Hadoop would share one client, with the first keys that it was given, among all buckets of one name.
	properties["hadoop.fs.s3.impl"], properties["hadoop.fs.s3.impl.disable.cache"] = "org.apache.hadoop.fs.s3a.S3AFileSystem", "true"
	set := func(iceberg, hadoop, value string) {
		properties[iceberg], properties["hadoop.fs.s3a."+hadoop] = value, value
	}
	var query url.Values
	if address, err := url.Parse(files.URL); err == nil {
		query = address.Query()
	}
	// A profile may give keys, a region and an endpoint, so without it Spark could write elsewhere, or as someone else.
	if profile := query.Get("profile"); profile != "" {
		return fault.Invalidf("Spark can't use the AWS profile %s, which lies on weir's machine", profile).
			Fix("take profile out of the url, and give an access key as user: and password:, or give weir and Spark each credentials of their own")
	}
	server := storage.S3ServerOf(files, query)
	if server.Endpoint != "" {
		server.Region = cmp.Or(server.Region, "us-east-1")
		set("s3.endpoint", "endpoint", server.Endpoint)
		set("s3.path-style-access", "path.style.access", strconv.FormatBool(server.PathStyle))
	}
	set("client.region", "endpoint.region", server.Region)
	if files.User != "" {
		set("s3.access-key-id", "access.key", files.User)
		set("s3.secret-access-key", "secret.key", files.Password)
		properties["hadoop.fs.s3a.aws.credentials.provider"] = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
	}
	return nil
}
