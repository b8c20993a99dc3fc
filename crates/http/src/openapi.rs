//! Collects handlers into a router and an OpenAPI document, and fills in what all of them share.

use std::sync::Arc;

use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn, PathItem};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Info, OpenApi, Ref, RefOr, Required, Response, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouter};

use crate::failure::Failure;
use crate::{Api, VERSION};

pub(crate) type Routes = OpenApiRouter<Arc<Api>>;

const LIST_PARAMETERS: [(&str, &str); 7] = [
    ("page", "From 1. With it, the answer is an object with `items` and counts"),
    ("page_size", "Up to 500; 100 by default"),
    ("name", "Keeps the items whose name contains this"),
    ("use_regex", "`true` makes `name` a regular expression"),
    ("sort", "A field, such as `messages` or `message_stats.publish_details.rate`"),
    ("sort_reverse", "`true` or `false`"),
    ("columns", "The fields to return, with commas between them"),
];

pub(crate) trait Aliases {
    /// Serves handlers at their own path, and at `others` too.
    fn aliased(self, handlers: UtoipaMethodRouter<Arc<Api>>, others: &[&str]) -> Self;
}

impl Aliases for Routes {
    fn aliased(self, handlers: UtoipaMethodRouter<Arc<Api>>, others: &[&str]) -> Self {
        others.iter().fold(self.routes(handlers.clone()), |routes, other| {
            let (schemas, mut paths, methods) = handlers.clone();
            paths.paths = paths.paths.into_values().map(|item| ((*other).to_owned(), item)).collect();
            routes.routes((schemas, paths, methods))
        })
    }
}

fn operations(item: &mut PathItem) -> impl Iterator<Item = (&'static str, &mut Operation)> {
    let PathItem { get, put, post, patch, delete, .. } = item;
    let all = [("get", get), ("put", put), ("post", post), ("patch", patch), ("delete", delete)];
    all.into_iter().filter_map(|(method, operation)| Some((method, operation.as_mut()?)))
}

fn complete_operation(method: &str, path: &str, operation: &mut Operation) {
    let parts = || path.split('/').skip(2);
    let parameter = |name: &str| ParameterBuilder::new().name(name).schema(Some(String::schema()));
    let names = parts().filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = names
        .map(|name| parameter(name).parameter_in(ParameterIn::Path).required(Required::True).build())
        .collect();
    if operation.summary.as_ref().is_some_and(|summary| summary.starts_with("Lists")) {
        parameters.extend(LIST_PARAMETERS.map(|(name, meaning)| {
            parameter(name)
                .parameter_in(ParameterIn::Query)
                .required(Required::False)
                .description(Some(meaning))
                .build()
        }));
    }
    operation.parameters.get_or_insert_default().extend(parameters.into_iter().map(Into::into));
    let words = parts().map(|part| part.replace('{', "by_").replace('}', "").replace(['-', '.'], "_"));
    operation.operation_id = Some([method.to_owned()].into_iter().chain(words).collect::<Vec<_>>().join("_"));
    operation.tags = Some(parts().take(1).map(str::to_owned).collect());

    let responses = &mut operation.responses.responses;
    for (status, response) in &mut *responses {
        if let RefOr::T(response) = response
            && response.description.is_empty()
        {
            response.description = if status == "503" { "The check failed" } else { "OK" }.to_owned();
        }
    }
    if responses.is_empty() {
        responses.extend((method == "put").then(|| ("201".to_owned(), Response::new("Created").into())));
        responses.insert("204".to_owned(), Response::new("Done, and on disk if it is durable").into());
    }
    let failure = Content::new(Some(Ref::from_schema_name(Failure::name())));
    let failure = ResponseBuilder::new().description("Refused").content("application/json", failure);
    responses.insert("default".to_owned(), failure.build().into());
}

pub(crate) fn complete(mut document: OpenApi) -> OpenApi {
    document.info = Info::new("Leveret's management API", VERSION);
    let components = document.components.get_or_insert_default();
    components.schemas.insert(Failure::name().into(), Failure::schema());
    components.add_security_scheme("basic", SecurityScheme::Http(Http::new(HttpAuthScheme::Basic)));
    document.security = Some(vec![SecurityRequirement::new("basic", [""; 0])]);
    for (path, item) in &mut document.paths.paths {
        operations(item).for_each(|(method, operation)| complete_operation(method, path, operation));
    }
    document
}
