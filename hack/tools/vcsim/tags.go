package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/soap"
)

// tagger attaches an inventory's tags. The simulator keeps tags behind its REST API, so this is a client of that.
type tagger struct {
	manager  *tags.Manager
	user     *url.Userinfo
	attached map[ref][]string // by the inventory, as opposed to by clients
}

// inProcess serves requests without a connection.
type inProcess struct{ http.Handler }

func (p inProcess) RoundTrip(request *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	p.ServeHTTP(answer, request)
	return answer.Result(), nil
}

func newTagger(service *simulator.Service, api http.Handler) *tagger {
	client := rest.NewClient(&vim25.Client{Client: soap.NewClient(service.Listen, true)})
	client.Transport = inProcess{api}
	return &tagger{tags.NewManager(client), service.Listen.User, map[ref][]string{}}
}

// set replaces the tags that inventories gave an object. A nil map leaves them.
func (t *tagger) set(object ref, wanted map[string]string) error {
	if wanted == nil {
		return nil
	}
	ctx := context.Background()
	if err := t.manager.Login(ctx, t.user); err != nil {
		return err
	}
	defer t.manager.Logout(ctx)

	var ids []string
	for category, name := range wanted {
		id, err := t.ensureTag(ctx, category, name)
		if err != nil {
			return err
		}
		if err := t.manager.AttachTag(ctx, id, object); err != nil {
			return err
		}
		ids = append(ids, id)
	}
	for _, id := range t.attached[object] {
		if !slices.Contains(ids, id) {
			if err := t.manager.DetachTag(ctx, id, object); err != nil {
				return err
			}
		}
	}
	t.attached[object] = ids
	return nil
}

func (t *tagger) ensureTag(ctx context.Context, categoryName, name string) (string, error) {
	category, err := t.ensureCategory(ctx, categoryName)
	if err != nil {
		return "", err
	}
	existing, err := t.manager.GetTagsForCategory(ctx, category)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(existing, func(tag tags.Tag) bool { return tag.Name == name }); i >= 0 {
		return existing[i].ID, nil
	}
	return t.manager.CreateTag(ctx, &tags.Tag{Name: name, CategoryID: category})
}

func (t *tagger) ensureCategory(ctx context.Context, name string) (string, error) {
	existing, err := t.manager.GetCategories(ctx)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(existing, func(category tags.Category) bool { return category.Name == name }); i >= 0 {
		return existing[i].ID, nil
	}
	return t.manager.CreateCategory(ctx, &tags.Category{Name: name, Cardinality: "SINGLE"})
}
