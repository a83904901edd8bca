package transport

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"weir/internal/data/ident"
	"weir/internal/definitions/edit"
	"weir/internal/fault"
	"weir/internal/project"
	"weir/internal/project/yamledit"
)

// format is the version of a package's layout: a zip file of this manifest, and a YAML file for each space under flows/.
const (
	format   = "1"
	manifest = "package.yaml"
)

func pack(items []edit.Item) ([]byte, error) {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	names, texts := []string{manifest}, []string{"format: " + format + "\n"}
	for i, group := range edit.BySpace(items) {
		text, _ := edit.Render(group)
		names, texts = append(names, fmt.Sprintf("%s/%d.yaml", project.FlowsDir, i+1)), append(texts, text)
	}
	for i, name := range names {
		w, err := archive.Create(name)
		if err == nil {
			_, err = w.Write([]byte(texts[i]))
		}
		if err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return content.Bytes(), err
}

func unpack(content []byte) (items []edit.Item, err error) {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if archive == nil {
		return nil, fault.Invalidf("the package is cut off or damaged: %w", err).Fix("export it again")
	}
	var size uint64
	for _, file := range archive.File {
		size += min(file.UncompressedSize64, MaxBytes+1)
		switch {
		case !fs.ValidPath(strings.TrimSuffix(file.Name, "/")) || strings.Contains(file.Name, `\`) || file.Mode()&fs.ModeSymlink != 0:
			return nil, fault.Invalidf("the package has the path %q, which leads outside the project", file.Name)
		case size > MaxBytes:
			return nil, fault.Invalidf("the package unpacks to more than the limit of %d MiB", MaxBytes>>20).Fix("export fewer objects at a time")
		}
	}
	version := ""
	for _, file := range archive.File {
		if file.Mode().IsDir() {
			continue
		}
		documents, err := read(file)
		for _, document := range documents {
			if file.Name == manifest {
				version = document.Get("format").String()
			} else if err == nil {
				items, err = appendItems(items, document)
			}
		}
		if err != nil {
			return nil, fault.At(file.Name, err)
		}
	}
	switch version {
	case format:
		return items, nil
	case "":
		return nil, fault.Invalidf("this zip file has no %s, so it is not a weir package", manifest).Fix("make one with `weir export`")
	}
	return nil, fault.Invalidf("the package has format %.20s, and this weir reads %s", version, format).Fix("upgrade weir")
}

func read(file *zip.File) ([]*yamledit.Value, error) {
	if path.Ext(file.Name) != ".yaml" {
		return nil, fault.Invalidf("a package holds only YAML files")
	}
	r, err := file.Open()
	if err != nil {
		return nil, fault.Invalidf("%w", err)
	}
	defer r.Close()
	data, err := ReadBounded(r)
	if err != nil {
		return nil, err
	}
	parsed, err := yamledit.Parse(string(data))
	if err != nil {
		return nil, err
	}
	return parsed.Documents, nil
}

func appendItems(items []edit.Item, document *yamledit.Value) ([]edit.Item, error) {
	for i, key := range document.Keys {
		kind, space := strings.TrimSuffix(key, "s"), ""
		switch {
		case key == "space":
			continue
		case edit.IsObjectKind(kind):
			space = document.Get("space").String()
			if space == "" {
				space = project.DefaultSpace
			}
		case kind != edit.Connection && kind != edit.Space && kind != edit.Setting:
			return nil, fault.Invalidf("a package has no key %.40q", key)
		}
		for j, name := range document.Items[i].Keys {
			item := edit.Item{Kind: kind, Name: ident.Name{Space: space, Name: name}, Value: document.Items[i].Items[j]}
			if file := scriptFile(item.Value); file != "" {
				return nil, fault.Invalidf("%s names the file %q, and a package holds its scripts itself", name, file)
			}
			items = append(items, item)
		}
	}
	return items, nil
}

// scriptFile returns a file that a declaration would have read, which could be any on the machine.
func scriptFile(declaration *yamledit.Value) (file string) {
	declaration.MapScalars(func(keys []string, v *yamledit.Value) *yamledit.Value {
		if own := len(keys) == 1 || len(keys) == 3 && keys[0] == "steps"; own && (keys[len(keys)-1] == "sql_file" || keys[len(keys)-1] == "python" && !strings.Contains(v.Text, "\n")) {
			file = v.Text
		}
		return v
	})
	return file
}
