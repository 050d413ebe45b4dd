import { h } from "../../lib/dom.js";
import { button, copyButton } from "../../ui/buttons.js";
import { confirm, formDialog } from "../../ui/dialog.js";
import { textField } from "../../ui/fields.js";
import { pagedList } from "../../ui/list.js";
import { empty, mono, sectionHead } from "../../ui/parts.js";
import { readScope, scopeBadges, scopeFields } from "./scope.js";

export async function trustsSection(page) {
  const api = page.owner.at("trusts");
  const done = () => list.refresh();
  const create = () =>
    formDialog("Trust an issuer", {
      label: "Create trust",
      blame: "name",
      fields: [
        textField("name", "Name", { required: true, help: "The role that workloads ask for." }),
        textField("issuer", "Issuer", {
          required: true,
          help: "The URL of an OpenID provider, as its tokens give it.",
        }),
        textField("audience", "Audience", { required: true }),
        textField("subject", "Subject", { required: true, help: "* stands for any run of characters, and ? for one." }),
        scopeFields(page.session),
      ],
      submit: (trust) => api.post({ ...trust, scope: readScope(trust.scope) }),
      done,
    });
  const remove = (name) =>
    confirm(`Delete ${name}?`, {
      about: "The short-lived keys that it gave out end with it.",
      label: "Delete trust",
      submit: api.at(name).delete,
      done,
    });
  const list = await pagedList(page, {
    label: "Trusts",
    every: null,
    load: async () => ({ rows: await api.get() }),
    keyOf: ({ id }) => id,
    columns: [
      ["Role", ({ name, role_arn }) => h("span.copyable", name, copyButton("role ARN", role_arn))],
      ["Subject and issuer", ({ issuer, subject }) => [mono(subject), h("p.muted", issuer)], "main wraps"],
      ["Limits", scopeBadges, "extra"],
      ["Actions", ({ name }) => button("Delete", () => remove(name), { look: "danger small" }), "actions"],
    ],
    nothing: () => empty("lock", "No trusts", "With one, a workload needs no stored secret."),
  });
  const about = "A Kubernetes pod or a CI job trades its own token for short-lived keys.";
  return [sectionHead("Trusts", about, button("Create trust", create, { icon: "plus" })), list.node];
}
