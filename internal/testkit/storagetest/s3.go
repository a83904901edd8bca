package storagetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"weir/internal/files/storage"
	"weir/internal/testkit/servertest"
)

var seaweed = sync.OnceValues(startSeaweed)

// S3 returns a folder in a bucket of SeaweedFS, whose program weed must be on the PATH.
func S3(t testing.TB) *Place {
	t.Helper()
	server := servertest.Need(t, seaweed)
	config, folder := server.bucket, newFolder()
	config.URL += "/" + folder
	p := At(t, config)
	p.Upload = func(name, content, encoding string) {
		_, err := s3Client(config).PutObject(t.Context(), &s3.PutObjectInput{
			Bucket: aws.String("weir"), Key: aws.String(folder + "/" + name), Body: strings.NewReader(content), ContentEncoding: &encoding,
		})
		require.NoError(t, err)
	}
	return p
}

// Catalog returns the address of SeaweedFS's Iceberg REST catalog, and the bucket in which that puts its tables.
// All tests share both, so each needs a namespace of its own. Like Amazon's, it takes only names in lower case.
func Catalog(t testing.TB) (address string, bucket *Place) {
	t.Helper()
	server := servertest.Need(t, tableBucket)
	server.bucket.URL = "s3://warehouse"
	return server.catalog, At(t, server.bucket)
}

var tableBucket = sync.OnceValues(func() (seaweedServer, error) {
	server, err := seaweed()
	if err != nil {
		return server, err
	}
	shell := exec.Command("weed", "shell", "-master="+server.master)
	shell.Stdin = strings.NewReader("s3tables.bucket -create -name warehouse -account admin\n")
	if said, err := shell.CombinedOutput(); err != nil || !strings.Contains(string(said), "ARN:") {
		return server, fmt.Errorf("make a table bucket: %s", said)
	}
	return server, nil
})

type seaweedServer struct {
	bucket          storage.Config
	master, catalog string
}

func startSeaweed() (server seaweedServer, _ error) {
	weed, err := servertest.FindProgram("weed")
	if err != nil {
		return server, err
	}
	folder, err := os.MkdirTemp("", "weir-s3-")
	if err != nil {
		return server, err
	}
	ports, err := freePorts(9)
	if err != nil {
		return server, err
	}
	// Neither this process nor one that it starts is to ask a cloud's metadata address.
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	config := storage.Config{URL: "s3://weir", User: "weir", Password: rand.Text()}
	config.Server, config.Region = fmt.Sprintf("http://127.0.0.1:%d", ports[0]), "us-east-1"
	identities := fmt.Sprintf(`{"identities": [{"name": "weir", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, config.User, config.Password)
	if err := os.WriteFile(filepath.Join(folder, "s3.json"), []byte(identities), 0o600); err != nil {
		return server, err
	}
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=s3.json", fmt.Sprintf("-s3.port.iceberg=%d", ports[8]), "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	server = seaweedServer{config, fmt.Sprintf("127.0.0.1:%d.%d", ports[2], ports[3]), fmt.Sprintf("http://127.0.0.1:%d", ports[8])}
	return server, serve(folder, func() error { return makeBucket(config) }, weed, args...)
}

func s3Client(config storage.Config) *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &config.Server, Region: config.Region, UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(config.User, config.Password, ""),
	})
}

// makeBucket succeeds once the server stores a file, which is later than it answers.
func makeBucket(config storage.Config) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	client, bucket := s3Client(config), aws.String("weir")
	if _, err := client.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: bucket}); err != nil {
		if _, err := client.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: bucket}); err != nil {
			return err
		}
	}
	folder, err := storage.Open(ctx, config)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Write(ctx, "ready", func(w io.Writer) error {
		_, err := io.WriteString(w, "yes")
		return err
	})
}
