package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"slices"
	"syscall"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/aws/smithy-go"
	"github.com/pkg/sftp"
	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"

	"weir/internal/fault"
)

var outages = []error{
	io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, sftp.ErrSSHFxConnectionLost, sftp.ErrSSHFxNoConnection,
	syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG, syscall.EIO, syscall.ESTALE, syscall.ECONNRESET, syscall.EPIPE,
}

// explain turns a system's error into a fault about a name.
func (f *Folder) explain(ctx context.Context, name string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fault.At(f.Address(name), classify(err))
}

func classify(err error) error {
	if fault.Explained(err) {
		return err
	}
	switch status, code := httpFailure(err); {
	case code == "NoSuchBucket", code == "ContainerNotFound":
		return fault.New("there is no such bucket").Fix("make it, or correct the connection's url")
	case status == http.StatusNotFound, errors.Is(err, fs.ErrNotExist), status == 0 && gcerrors.Code(err) == gcerrors.NotFound:
		return fault.New("%w", fs.ErrNotExist)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fault.New("access is denied (%d %s)", status, code).Fix("check the connection's credentials, and their rights")
	case fault.KindOfHTTP(status) == fault.Transient:
		return fault.Transientf("the server answers %d %s", status, code)
	case status >= 300:
		return fault.New("the server answers %d %s", status, code).Fix("check the connection's url, endpoint and region")
	}
	// These would repeat the name, and a request's address may hold a signature.
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	} else if file, ok := errors.AsType[*fs.PathError](err); ok {
		err = file.Err
	}
	_, network := errors.AsType[*net.OpError](err)
	// SFTP has one code for a full disk and for every failure that has no code of its own.
	status, _ := errors.AsType[*sftp.StatusError](err)
	if network || status != nil && status.FxCode() == sftp.ErrSSHFxFailure || errors.Is(err, context.DeadlineExceeded) ||
		slices.ContainsFunc(outages, func(outage error) bool { return errors.Is(err, outage) }) {
		return fault.Transientf("%v", err)
	}
	return fault.New("%v", err)
}

// httpFailure returns what a cloud's server answered, or 0.
func httpFailure(err error) (status int, code string) {
	if e, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return e.StatusCode, e.ErrorCode
	}
	if e, ok := errors.AsType[*googleapi.Error](err); ok {
		return e.Code, http.StatusText(e.Code)
	}
	if e, ok := errors.AsType[smithy.APIError](err); ok {
		code = e.ErrorCode()
	}
	var answer interface{ HTTPStatusCode() int }
	if errors.As(err, &answer) {
		status = answer.HTTPStatusCode()
	}
	return status, code
}
