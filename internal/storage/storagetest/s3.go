package storagetest

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"weir/internal/project"
	"weir/internal/servertest"
	"weir/internal/storage"
)

var seaweed = sync.OnceValues(startSeaweed)

// S3 returns a folder in a bucket of SeaweedFS, whose program weed must be on the PATH.
func S3(t testing.TB) *Place {
	t.Helper()
	config, err := seaweed()
	servertest.Require(t, err)
	config.URL += fmt.Sprintf("/test%d", folders.Add(1))
	return At(t, config)
}

func startSeaweed() (config project.Endpoint, _ error) {
	weed, err := find("weed")
	if err != nil {
		return config, err
	}
	folder, err := os.MkdirTemp("", "weir-s3-")
	if err != nil {
		return config, err
	}
	ports, err := freePorts(8)
	if err != nil {
		return config, err
	}
	// Neither this process nor one that it starts is to ask a cloud's metadata address.
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	config = project.Endpoint{URL: "s3://weir", User: "weir", Password: rand.Text()}
	config.Server, config.Region = fmt.Sprintf("http://127.0.0.1:%d", ports[0]), "us-east-1"
	identities := fmt.Sprintf(`{"identities": [{"name": "weir", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, config.User, config.Password)
	if err := os.WriteFile(filepath.Join(folder, "s3.json"), []byte(identities), 0o600); err != nil {
		return config, err
	}
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
	}
	return config, serve(folder, func() error { return makeBucket(config) }, weed, args...)
}

// makeBucket succeeds once the server stores a file, which is later than it answers.
func makeBucket(config project.Endpoint) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	client := s3.New(s3.Options{
		BaseEndpoint: &config.Server, Region: config.Region, UsePathStyle: true, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(config.User, config.Password, ""),
	})
	bucket := aws.String("weir")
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
