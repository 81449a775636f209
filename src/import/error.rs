//! Why a document, an operation or a part of one cannot be imported.

use std::io;
use std::rc::Rc;

/// Why nothing can be imported. Each message continues a sentence that starts with a file's name.
#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(
        "is neither an OpenAPI 3 document (it has no `openapi`) \
         nor a Thing Description (no W3C `@context`)"
    )]
    UnknownFormat,
    #[error("is Swagger 2.0; convert it to OpenAPI 3 first")]
    Swagger,
    #[error("has an `openapi` version other than 3")]
    OpenApiVersion,
    #[error(
        "is a Thing Model, which has no addresses; \
         import a Thing Description that was made from it"
    )]
    ThingModel,
    /// With the first few reasons.
    #[error("describes nothing that can be a tool{}", indented(.0))]
    NoTools(Vec<String>),
}

fn indented(lines: &[String]) -> String {
    lines.iter().flat_map(|line| ["\n  ", line]).collect()
}

/// Why a file cannot be read. Each message continues a sentence that starts with its name.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("is larger than the limit of 16 MiB")]
    TooLarge,
    #[error("is past the limit of 4,000 files, and 16 MiB in all")]
    PastTotalLimit,
    #[error("is outside the document's folder")]
    OutsideFolder,
    #[error("is not an ordinary file")]
    NotAFile,
    #[error("is not UTF-8; save it again as UTF-8")]
    Encoding,
    #[error("is not valid JSON: {0}")]
    Json(serde_json::Error),
    #[error("cannot be read as YAML: {0}")]
    Yaml(Box<serde_saphyr::Error>),
    #[error("is nested deeper than the limit of 128 levels")]
    TooDeep,
    #[error("has YAML aliases that repeat more than the limit allows")]
    TooManyAliases,
}

/// Why an operation cannot be a tool, or an input cannot be a parameter. Each message calls that
/// thing "it".
#[derive(Clone, Debug, thiserror::Error)]
pub enum Reason {
    #[error("it refers to {0}, and nothing is fetched")]
    RemoteReference(String),
    #[error("it refers to {0}, which {1}")]
    UnreadableReference(String, Rc<FileError>),
    #[error("it refers to {0}, which the document lacks")]
    MissingReference(String),
    #[error("it refers to {0} by an anchor, and only paths such as #/a/b are followed")]
    AnchorReference(String),
    #[error("its references go round in a circle")]
    CircularReference,

    #[error("its schema is made of more than {0} parts")]
    TooManyParts(usize),
    #[error("it may take several shapes (`oneOf` or `anyOf`)")]
    SeveralShapes,
    #[error("it has no single type")]
    NoSingleType,
    #[error("its schema allows no value")]
    NoValue,
    #[error("it is of the type `{0}`")]
    UnsupportedType(String),
    #[error("it is a file")]
    File,
    #[error("it is a list of something other than plain values")]
    ListOfStructures,
    #[error("it is an object with no declared members")]
    NoMembers,
    #[error("it is nested too deeply")]
    TooDeep,
    #[error("it has too many members")]
    TooManyMembers,
    #[error("it is past the limit of {0} parameters")]
    TooManyParameters(usize),
    #[error("it holds two opening braces, which would start an expression")]
    Braces,

    #[error("it is a cookie")]
    Cookie,
    #[error("it goes in `{0}`, where the `http` device cannot put it")]
    Location(String),
    #[error("it has the style `{0}`, which the `http` device cannot send")]
    Style(String),
    #[error("it has a content type of its own")]
    ParameterContent,
    #[error("`{0}` is required, and {1}")]
    RequiredInput(String, Box<Reason>),
    #[error("in its body, {0}")]
    InBody(Box<Reason>),
    #[error("in its items, {0}")]
    InItems(Box<Reason>),
    #[error("its body is {0}, not JSON")]
    BodyNotJson(String),
    #[error("its content is {0}, not JSON")]
    ContentNotJson(String),
    #[error("its content has the coding {0}")]
    ContentCoding(String),

    #[error("its address is no URL: {0}")]
    BadAddress(#[from] url::ParseError),
    #[error("its address holds a user or a password")]
    UserInAddress,
    #[error("its address has a variable with no default; give the address with --url")]
    OpenAddress,
    #[error("it uses {0}, not HTTP")]
    NotHttp(String),
    #[error("it uses the subprotocol {0}")]
    Subprotocol(String),
    #[error("the `http` device lacks this method")]
    Method,
    #[error("its path has a `{{` without a `}}`")]
    UnclosedVariable,
    #[error("`{0}` in its path is not declared")]
    UndeclaredVariable(String),
    #[error("`{0}` in its `href` is not a plain name among its `uriVariables`")]
    UnknownUriVariable(String),
    #[error("it has no form for {0}")]
    NoForm(&'static str),
    #[error("its form has no `href`")]
    NoHref,
    #[error("its form needs the header `{0}`, and gives no value for it")]
    HeaderWithoutValue(String),
    #[error("its header `{0}` holds a line break or a control character")]
    ControlInHeader(String),

    #[error("its security `{0}` is not a fixed header")]
    SecurityNotHeader(String),
    #[error("its security `{0}` is not defined")]
    SecurityUndefined(String),
    #[error("its security combines more than {0} schemes")]
    TooManySchemes(usize),

    #[error("it is deprecated")]
    Deprecated,
    #[error("the service makes this request, not we")]
    Incoming,
    #[error("a tool answers a call, and cannot subscribe")]
    Subscription,
    #[error("a tool cannot follow an action that it has started")]
    ActionStatus,
    #[error("each property and action has its own tool")]
    WholeThing,
    #[error("its definition would be larger than 64 KiB")]
    DefinitionTooLarge,
    #[error("it holds a value that TOML lacks ({0})")]
    NotToml(#[from] toml::ser::Error),
    /// With what `speakerd check` says.
    #[error("{0}")]
    FailsCheck(String),
}

/// Something that an imported tool lacks of its operation.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Omission {
    #[error("the optional `{0}`, as {1}")]
    OptionalInput(String, Reason),
    #[error("`{keyword}` of `{input}`, which a parameter cannot express")]
    Keyword { keyword: String, input: String },
    #[error("null as a value of `{0}` (`nullable`), which a tool cannot send")]
    Null(String),
    #[error("the required `{0}`, which the document does not describe")]
    UndescribedMember(String),
    #[error("`{0}`, which has no place in the path")]
    UnusedPathInput(String),
    #[error("the header `{0}`, as OpenAPI says to ignore a parameter of that name")]
    IgnoredHeader(String),
    #[error("its optional `security`, so the tool sends no credentials")]
    OptionalSecurity,
    #[error("the scopes that its token needs: {0}")]
    Scopes(String),
    #[error("its `callbacks`, as the service makes those requests")]
    Callbacks,
    #[error("the type of its reply, {0}, as a reply is read as JSON or text")]
    ReplyType(String),
}
