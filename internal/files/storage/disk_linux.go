package storage

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"syscall"
)

// tagOf returns when a file's inode last changed, which no program can set back.
func tagOf(info fs.FileInfo) string {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return strconv.FormatInt(stat.Ctim.Nano(), 36)
	}
	return ""
}

// localSystems are ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs. Network file systems refuse a lease for other reasons too.
var localSystems = []uint32{0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0x01021994, 0x794c7630}

// heldOpen asks for a lease, which is refused while there is a writer, and ends when the file is closed.
func heldOpen(file *os.File) bool {
	var backend syscall.Statfs_t
	if syscall.Fstatfs(int(file.Fd()), &backend) != nil || !slices.Contains(localSystems, uint32(backend.Type)) {
		return false
	}
	_, _, errno := syscall.Syscall(syscall.SYS_FCNTL, file.Fd(), syscall.F_SETLEASE, syscall.F_RDLCK)
	return errors.Is(errno, syscall.EAGAIN)
}
